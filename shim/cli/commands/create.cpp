#include <fcntl.h>
#include <unistd.h>

#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/removal.h"
#include "shim/cli/steps/starting.h"
#include "shim/cli/steps/systemd_unit.h"
#include "shim/fleet/up_socket.h"
#include "shim/launcher/preflight.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "shim/runtime/privilege.h"
#include "sys/files.h"
#include "sys/process.h"
#include "tenants/config/load.h"
#include "tenants/distro/requirements.h"
#include "tenants/name.h"
#include "tenants/places.h"
#include "tenants/spec/mounts.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/locations.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

std::string file_text(const CreateOptions& options, const std::vector<std::string>& command) {
  std::vector<tenants::Override> values{{"name", options.name, "NAME"}};
  values.push_back(tenants::command_override(command.empty() ? tenants::default_command() : command));
  for (const std::string& assignment : options.assignments) {
    const tenants::Override& value = values.emplace_back(tenants::parse_override(assignment));
    if (value.key == "name" || (value.key == "command" && !command.empty())) {
      throw sys::Error(fmt::format("--set {0}: the {0} is given twice", value.key), "leave that --set out");
    }
  }
  // From the flags first, so that an error names the flag and not a line of a file that was never written.
  static_cast<void>(tenants::parse_config("", "", values));
  return tenants::compose_file(values);
}

bool is_empty_or_missing(const sys::Path& directory) {
  const auto dir = sys::Dir::open_if_exists(directory);
  return !dir || std::ranges::all_of(dir->list(),
                                     [](const std::string& name) { return name == tenants::lost_and_found; });
}

void require_unused(const std::string& name, const sys::Path& file, const sys::Path& data_dir) {
  const std::string or_start =
      fmt::format("choose another name; or, to run that tenant, use ranchshim start {}", name);
  if (sys::stat_path(file) || sys::link_target(file)) {
    throw sys::Error(fmt::format("{} exists already", file), or_start, EEXIST);
  }
  auto used = tenants::noted_location(name);
  for (const tenants::Status& tenant : tenants::all_tenants()) {
    used = tenant.name == name ? tenant.data_dir : used;
  }
  if (used || !is_empty_or_missing(data_dir)) {
    throw sys::Error(
        fmt::format("it has data already, in {}", used.value_or(data_dir)),
        fmt::format("choose another name or storage.data_dir; to run on that data, write {} yourself; to "
                    "delete it, use ranchshim remove {}",
                    file, name),
        EEXIST);
  }
}

// The folders that lead to `directory` and do not exist yet, innermost first.
std::vector<sys::Path> missing_folders(const sys::Path& directory) {
  std::vector<sys::Path> missing;
  for (sys::Path path = directory; !sys::stat_path(path); path = path.parent_path()) {
    missing.push_back(path);
  }
  return missing;
}

// All that one `create` makes, and the undoing of that.
class Creation {
 public:
  Creation(std::string name, sys::Path file, sys::Path data_dir)
      : name_(std::move(name)),
        file_(std::move(file)),
        data_dir_(std::move(data_dir)),
        new_folders_(missing_folders(data_dir_)),
        had_data_dir_(new_folders_.empty()),
        prior_entries_(had_data_dir_ ? sys::Dir::open(data_dir_).list() : std::vector<std::string>{}) {
    std::ranges::move(missing_folders(file_.parent_path()), std::back_inserter(new_folders_));
  }

  // Whole or not at all, and never over another's. It may hold a token.
  void write_file(const std::string& text) {
    sys::make_directories(file_.parent_path(), 0755);
    const sys::Dir folder = sys::Dir::open(file_.parent_path());
    const std::string draft = fmt::format(".{}.{}", name_, ::getpid());
    folder.replace(draft, text, 0600, sys::Durability::synced);
    const int code =
        ::linkat(folder.fd(), draft.c_str(), folder.fd(), file_.filename().c_str(), 0) == 0 ? 0 : errno;
    folder.remove_tree(draft);
    if (code != 0) {
      throw sys::Error::system(code, fmt::format("create {}", file_));
    }
    has_file_ = true;
    folder.sync();
    log::info("wrote {}", file_);
  }

  void start(const Meanwhile& meanwhile) {
    std::vector<Outcome> outcomes = ask_ups({message::Reconfigure::Kind::start, name_}, meanwhile);
    if (outcomes.empty() && file_.parent_path() == sys::real_path(tenants::default_config_dir) &&
        has_unit(name_)) {
      uses_unit_ = true;
      run_systemctl({"enable"}, name_);
      outcomes.push_back(start_unit(name_, meanwhile));
    }
    if (outcomes.empty()) {
      throw sys::Error(
          fmt::format("nothing here would run it: no ranchshim up reads {}, and neither does systemd",
                      file_.parent_path()),
          fmt::format(
              "make that directory and run ranchshim up {}, or name the directory of a running up with --dir",
              file_.parent_path()));
    }
    follow_start(outcomes.front(), meanwhile);
  }

  void undo() const {
    try {
      if (uses_unit_) {
        run_systemctl({"disable", "--now"}, name_);
        run_systemctl({"reset-failed"}, name_);
      }
    } catch (const sys::Error& error) {
      // The unit may be what is missing. If it still runs, its lock keeps its data.
      log::debug("{}", error.what());
    }
    if (has_file_) {
      sys::check(::unlink(file_.c_str()), "remove {}", file_);
      ask_ups({message::Reconfigure::Kind::forget, name_});
      remove_data();
      log::info("removed {}", file_);
    }
    for (const sys::Path& folder : new_folders_) {
      ::rmdir(folder.c_str());
    }
  }

 private:
  void remove_data() const {
    const auto identity = tenants::peek_identity(data_dir_);
    // Another tenant may have taken the directory meanwhile.
    if (auto locked = !identity || identity->name == name_ ? tenants::DataDir::lock_existing(data_dir_)
                                                           : std::nullopt) {
      tenants::Status tenant = tenants::Status::of(identity.value_or(tenants::Identity{}), data_dir_);
      tenant.name = name_;
      delete_tenant(tenant, std::move(*locked), had_data_dir_, prior_entries_);
      if (had_data_dir_) {
        sys::Dir::open(data_dir_).remove_tree(std::string(tenants::state_folder));
      }
    }
  }

  std::string name_;
  sys::Path file_;
  sys::Path data_dir_;
  std::vector<sys::Path> new_folders_;
  bool had_data_dir_;
  std::vector<std::string> prior_entries_;  // lost+found
  bool has_file_ = false;
  bool uses_unit_ = false;
};

}  // namespace

int create(const CreateOptions& options, const std::vector<std::string>& command) {
  const std::string& name = options.name;
  tenants::require_valid_name(name);
  log::set_tenant(name);
  require_privilege();
  const sys::Path file =
      sys::real_path(options.directory.value_or(std::string(tenants::default_config_dir))) / (name + ".toml");
  const std::string text = file_text(options, command);
  const tenants::Config config = tenants::parse_config(text, file);
  tenants::Host host = tenants::Host::observe().for_many();
  // sudo may have taken /usr/local/bin out of ours.
  host.environment["PATH"] = path_of_units;
  const sys::Path data_dir = tenants::choose_data_dir(config, host);
  require_unused(name, file, data_dir);
  const tenants::DryRun tenant = tenants::dry_run(config, host, {data_dir});
  // Under systemd a refusal would only be in the journal. `up` may have another PATH than we do.
  if (sys::stat_path("/run/systemd/system") && up_socket_names().empty()) {
    preflight(tenant, cgroups::Home::find(host.mounts), host);
  }

  const sys::Fd signals = sys::catch_signals({SIGHUP, SIGINT, SIGTERM});
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  Creation creation(name, file, data_dir);
  try {
    creation.write_file(text);
    creation.start([&] {
      if (const auto number = sys::read_signal(signals.get())) {
        throw sys::Error(fmt::format("interrupted by {}", sys::signal_name(*number)));
      }
    });
  } catch (const sys::Error& error) {
    log::error(error);
    creation.undo();
    return tenants::exit_status::failure;
  }
  print(tenant.reservation.requirements.is_kubernetes
            ? fmt::format("{0} is ready. To use it:\n  ranchshim kubeconfig {0} > {0}.yaml\n  kubectl "
                          "--kubeconfig {0}.yaml get nodes\n",
                          name)
            : fmt::format("{0} is ready. To enter it:\n  ranchshim exec {0} -- sh\n", name));
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
