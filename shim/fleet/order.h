// What `up` has been asked to do with its tenant files, and the answer that it owes.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "shim/runtime/messages.h"
#include "shim/runtime/outcome.h"

namespace ranchshim::shim {

// It answers when it is destroyed, so whatever has yet to add an outcome holds on to it.
class OrderReport {
 public:
  explicit OrderReport(std::optional<sys::Channel> caller) : caller_(std::move(caller)) {}
  OrderReport(const OrderReport&) = delete;
  OrderReport& operator=(const OrderReport&) = delete;
  ~OrderReport();

  void add(Outcome outcome);
  // If none comes, the tenant is reported as overtaken by another order.
  void expect(const std::string& name);

 private:
  std::optional<sys::Channel> caller_;
  std::vector<Outcome> outcomes_;
  std::set<std::string> expected_;
};

struct Order {
  using Kind = message::Reconfigure::Kind;

  Kind kind = Kind::reload;
  std::string name{};  // empty: every tenant
  // SIGHUP and `up`'s own start take all files or none, and start the tenants that were stopped.
  bool is_all_or_nothing = true;
  std::shared_ptr<OrderReport> report = std::make_shared<OrderReport>(std::nullopt);

  [[nodiscard]] bool concerns(const std::string& tenant) const { return name.empty() || name == tenant; }
};

}  // namespace ranchshim::shim
