#include "shim/launcher/load/bottleneck.h"

#include "shim/launcher/gate/memory_room.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;
using Fraction = std::chrono::duration<double>;

constexpr std::chrono::milliseconds thrash_window = 1500ms;
// A fast disk shows a thrash by how much it reads, and a slow one by how long the tenant waits for it.
constexpr sys::Bytes thrashing_rate = sys::mebibytes(16);
constexpr sys::Bytes least_rate_of_a_stall = sys::mebibytes(1);
constexpr double stalled_share = 0.25;

// Leases are lost to a stall of ten seconds or more.
constexpr std::chrono::seconds bottleneck_window{10};
constexpr double bottleneck_share = 0.5;

// The latest sample that is at least `window` older than `last`.
const LoadSample* sample_before(const LoadHistory& history, const LoadSample& last,
                                std::chrono::milliseconds window) {
  const auto found = std::find_if(history.rbegin(), history.rend(), [&](const LoadSample& sample) {
    return last.time - sample.time >= window;
  });
  return found != history.rend() ? &*found : nullptr;
}

double stall_share(const LoadSample& first, const LoadSample& last,
                   cgroups::Stall cgroups::Pressure::*resource) {
  if (!first.load.pressure || !last.load.pressure) {
    return 0;
  }
  return Fraction(((*last.load.pressure).*resource).some - ((*first.load.pressure).*resource).some) /
         Fraction(last.time - first.time);
}

// An idle cgroup counts no periods, so the share is of the time. A period is 100 ms unless someone changed
// it.
double throttled_share(const LoadSample& first, const LoadSample& last,
                       cgroups::Throttling cgroups::Load::*quota) {
  const cgroups::Throttling& before = first.load.*quota;
  const cgroups::Throttling& after = last.load.*quota;
  if (after.periods <= before.periods || after.throttled_periods < before.throttled_periods) {
    return 0;
  }
  return static_cast<double>(after.throttled_periods - before.throttled_periods) /
         std::max(static_cast<double>(after.periods - before.periods),
                  Fraction(last.time - first.time) / 100ms);
}

// In percent, over the worst window. Nothing where that is no strain.
template <typename Share>
std::optional<int> worst_share(const LoadHistory& history, const Share& share_between) {
  double worst = 0;
  for (const LoadSample& last : history) {
    if (const LoadSample* first = sample_before(history, last, bottleneck_window)) {
      worst = std::max(worst, share_between(*first, last));
    }
  }
  return worst >= bottleneck_share ? std::optional(static_cast<int>(std::min(worst, 1.0) * 100))
                                   : std::nullopt;
}

std::string describe_bound(const Thrash& thrash) {
  switch (thrash.bound) {
    case Thrash::Bound::inside:
      return fmt::format("at a limit of {} that was set inside the tenant",
                         in_mebibytes(thrash.limit->limit));
    case Thrash::Bound::tenant:
      return fmt::format("at the tenant's own limit of {}", in_mebibytes(thrash.limit->limit));
    case Thrash::Bound::above:
      return fmt::format("at the limit of {} on {}", in_mebibytes(thrash.limit->limit), thrash.limit->path);
    case Thrash::Bound::hidden:
      return fmt::format("at a limit{} above the launcher's container",
                         thrash.hidden_limit ? " of " + in_mebibytes(*thrash.hidden_limit) : "");
    default:
      return "because the node had run short";
  }
}

}  // namespace

std::optional<sys::Bytes> thrash_rate(const LoadHistory& history) {
  const LoadSample* const first =
      history.empty() ? nullptr : sample_before(history, history.back(), thrash_window);
  if (first == nullptr) {
    return std::nullopt;
  }
  const LoadSample& last = history.back();
  const auto growth = [&](sys::Bytes cgroups::MemoryStat::*figure) {
    const std::uint64_t after = (last.load.memory.*figure).count;
    return after - std::min(after, (first->load.memory.*figure).count);
  };
  const std::uint64_t refaulted = growth(&cgroups::MemoryStat::refaulted);
  const std::uint64_t lost_again = refaulted - std::min(refaulted, growth(&cgroups::MemoryStat::page_cache));
  const sys::Bytes rate{static_cast<std::uint64_t>(static_cast<double>(lost_again) /
                                                   Fraction(last.time - first->time).count())};
  const bool is_stalled = stall_share(*first, last, &cgroups::Pressure::memory) >= stalled_share;
  return rate >= (is_stalled ? least_rate_of_a_stall : thrashing_rate) ? std::optional(rate) : std::nullopt;
}

std::string describe(const Thrash& thrash) {
  return fmt::format("memory thrashed {} ({} read again each second)", describe_bound(thrash),
                     in_mebibytes(thrash.reread_per_second));
}

std::string remedy_for(const Thrash& thrash) {
  switch (thrash.bound) {
    case Thrash::Bound::inside:
      return "raise the memory limit of the tenant's pod that has it";
    case Thrash::Bound::tenant:
      return "raise resources.memory; where that is not set, the limit of the container";
    case Thrash::Bound::above:
      return "raise that limit, or run fewer tenants under it";
    case Thrash::Bound::hidden:
      return "raise that limit, which under Kubernetes is the node's allocatable memory, or run fewer "
             "tenants here";
    default:
      return "add memory to the node, or run fewer tenants on it";
  }
}

std::vector<Bottleneck> find_bottlenecks(const LoadHistory& history, const std::optional<Thrash>& thrash) {
  std::vector<Bottleneck> bottlenecks;
  const auto waited_for_disk = worst_share(history, [](const LoadSample& first, const LoadSample& last) {
    return stall_share(first, last, &cgroups::Pressure::io);
  });
  // A thrash keeps any disk busy.
  if (thrash) {
    bottlenecks.push_back({describe(*thrash), remedy_for(*thrash),
                           thrash->bound == Thrash::Bound::tenant ? "resources.memory" : ""});
  } else if (waited_for_disk) {
    bottlenecks.push_back(
        {fmt::format("its disk was slow: it waited for it {}% of the time", *waited_for_disk),
         "put its data on a faster disk, or on one that it shares with fewer writers"});
  }
  for (const bool is_tenant_limit : {true, false}) {
    const auto throttled = worst_share(history, [&](const LoadSample& first, const LoadSample& last) {
      return throttled_share(first, last,
                             is_tenant_limit ? &cgroups::Load::tenant_quota : &cgroups::Load::quota_above);
    });
    if (throttled) {
      bottlenecks.push_back(
          {fmt::format("{} throttled it {}% of the time",
                       is_tenant_limit ? "its CPU limit" : "a CPU limit above the launcher", *throttled),
           is_tenant_limit ? "raise resources.cpu" : "raise the CPU limit of the pod, container or unit",
           is_tenant_limit ? "resources.cpu" : ""});
    }
  }
  return bottlenecks;
}

}  // namespace ranchshim::shim
