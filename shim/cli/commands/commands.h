// The commands, one file each. Each returns its exit status or throws.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shim/cli/backup/restore_options.h"

namespace ranchshim::shim {

struct RunOptions {
  std::optional<std::string> file;
  std::optional<std::string> name;
  std::optional<std::string> data_dir;
  std::vector<std::string> assignments;
  bool for_up = false;
};
int run(const RunOptions& options, const std::vector<std::string>& command);

struct UpOptions {
  std::vector<std::string> paths;
  std::optional<std::string> max_log_size;
};
int up(const UpOptions& options);

struct LogsOptions {
  std::optional<std::string> name;
  std::optional<std::string> data_dir;
  bool follow = false;
};
int logs(const LogsOptions& options);

struct CheckOptions {
  std::vector<std::string> paths;
  bool json = false;
};
int check(const CheckOptions& options);

struct DoctorOptions {
  std::vector<std::string> paths;
  unsigned tenants = 1;
  bool json = false;
};
int examine_node(const DoctorOptions& options);

struct InstallOptions {
  std::string directory;
};
int install(const InstallOptions& options);

struct ListOptions {
  bool json = false;
};
int list(const ListOptions& options);

struct StatusOptions {
  std::optional<std::string> name;
  std::optional<std::string> data_dir;
  bool json = false;
};
int status(const StatusOptions& options);

struct ExecOptions {
  std::optional<std::string> name;
};
int exec(const ExecOptions& options, const std::vector<std::string>& command);

struct StopOptions {
  std::optional<std::string> name;
};
int stop(const StopOptions& options);

struct KubeconfigOptions {
  std::optional<std::string> name;
  std::optional<std::string> server;
};
int kubeconfig(const KubeconfigOptions& options);

struct CertsOptions {
  std::optional<std::string> name;
  std::optional<std::string> data_dir;
  bool json = false;
};
int certs(const CertsOptions& options);

struct BackupOptions {
  std::optional<std::string> name;
  std::optional<std::string> data_dir;
  std::string to;
  bool stop = false;
};
int backup(const BackupOptions& options);

int restore(const RestoreOptions& options);

struct RemoveOptions {
  std::string name;
  std::optional<std::string> data_dir;
  bool yes = false;
};
int remove(const RemoveOptions& options);

}  // namespace ranchshim::shim
