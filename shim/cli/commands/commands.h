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
  std::vector<std::string> defaults;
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
  bool timestamps = false;
  std::optional<std::size_t> tail;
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

struct CreateOptions {
  std::string name;
  std::vector<std::string> assignments;
  std::optional<std::string> directory;
};
int create(const CreateOptions& options, const std::vector<std::string>& command);

struct StartOptions {
  std::optional<std::string> name;
};
int start(const StartOptions& options);

struct RestartOptions {
  std::optional<std::string> name;
  bool fresh = false;
};
int restart(const RestartOptions& options);

struct ReloadOptions {
  std::optional<std::string> name;
};
int reload(const ReloadOptions& options);

struct UpdateOptions {
  std::optional<std::string> name;
  std::vector<std::string> assignments;
};
int update(const UpdateOptions& options);

struct StatsOptions {
  bool json = false;
  bool prometheus = false;
};
int stats(const StatsOptions& options);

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
  bool all = false;
  std::optional<unsigned> keep;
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
