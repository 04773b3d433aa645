#include "engine/runtime/runtime.h"

#include <sys/wait.h>

#include <thread>

#include "tests/support/files.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Limits, VersionTwoGroupsBoundCoresAndMemoryFromAnyLevel) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/slurm/job_7/step_0\n");
  root.write("sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n");
  root.write("sys/fs/cgroup/slurm/job_7/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/slurm/memory.max", "300000000\n");
  const ProcessLimits limits = ProcessLimits::read(root / "");
  EXPECT_EQ(limits.cpu_quota, 3);
  EXPECT_EQ(limits.memory, 300000000);
}

TEST(Limits, VersionOneGroupsDoTooThoughAContainerShowsOnlyTheTopmost) {
  const Scratch root;
  root.write("proc/self/cgroup", "9:memory:/slurm/job_7\n4:cpu,cpuacct:/docker/1f\n1:name=systemd:/\n0::/\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "200000000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(ProcessLimits::read(root / "").cpu_quota, 1);
  EXPECT_EQ(ProcessLimits::read(root / "").memory, 200000000);
  root.write("proc/self/cgroup", "3:cpuacct,cpu:/docker/1f\n");
  EXPECT_EQ(ProcessLimits::read(root / "").cpu_quota, 1);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_GE(ProcessLimits::read(root / "").cpu_quota, 1024);
}

TEST(Limits, AJobFinishesOnTheThreadsThatCanStart) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer needs more address space than the limit leaves";
  const Finished result =
      run({"bash", "-c", R"(ulimit -s 8192 -v 1000000; exec timeout -s KILL 60 "$@")", "-", built("kindb"), "--threads",
           "128", ":memory:", "SELECT count(*) AS n FROM sketch_files('examples/genomes')"});
  EXPECT_EQ(result.out, "n\n5\n");
  EXPECT_THAT(result.err, HasSubstr("of 128 threads"));
}

TEST(Fork, AChildIsRefusedItsParentsThreadsAndDoesNotWaitForThem) {
  auto runtime = std::make_unique<Runtime>(Settings{.threads = 2});
  runtime->submit([] {}).get();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool refused = error_of([&] { runtime->post([] {}); }).find("fork") != std::string::npos;
    runtime.reset();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(GpuPolicy, AutoWarnsOnceOfAFailureAndGpuPassesItOn) {
  const auto fail = [] { throw DeviceError("it fell off the bus"); };
  Runtime automatic({.gpu_memory = 12345});
  EXPECT_TRUE(automatic.try_on_gpu([] {}));
  EXPECT_FALSE(automatic.try_on_gpu([] { throw GpuUnavailable("there is none"); }));
  EXPECT_THAT(automatic.take_warnings(), testing::IsEmpty());
  EXPECT_FALSE(Runtime(automatic.settings(), &automatic).try_on_gpu(fail));
  EXPECT_FALSE(automatic.try_on_gpu(fail));
  EXPECT_THAT(automatic.take_warnings(), ElementsAre(HasSubstr("fell off the bus")));
  EXPECT_EQ(automatic.choose_gpu(1e9, 0), nullptr);

  Runtime required({.device = DeviceChoice::kGpu});
  EXPECT_EQ(error_of([&] { static_cast<void>(required.try_on_gpu(fail)); }), "it fell off the bus");
}

TEST(Channels, ItemsComeInOrderAndThenTheWritersError) {
  Channel<int> channel(2);
  const std::jthread writer([&] {
    channel.fill([&] {
      for (int item = 0; item < 100; ++item) channel.push(item);
      throw InputError("the file ends early");
    });
  });
  for (int item = 0; item < 100; ++item) EXPECT_EQ(channel.pop(), item);
  EXPECT_EQ(error_of([&] { channel.pop(); }), "the file ends early");
}

TEST(Channels, AWaitingWriterCanBeStoppedAndAWaitingReaderInterrupted) {
  Channel<int> full(1), empty(1);
  full.push(1);
  std::string outcome;
  std::jthread([&](const std::stop_token& stop) { outcome = error_of([&] { full.push(2, stop); }); }).request_stop();
  EXPECT_EQ(outcome, "interrupted");
  int polls = 0;
  const Poll interrupt_the_third = [&] {
    if (++polls == 3) throw Cancelled();
  };
  EXPECT_THROW(empty.pop(interrupt_the_third), Cancelled);
}

}  // namespace
}  // namespace kindb::test
