json_dep = dependency('nlohmann_json')
crypto_dep = dependency('libcrypto', version: '>= 3.0')

subdir('profiles')

tenants_lib = static_library(
  'tenants',
  'certificates/certificate.cpp',
  'certificates/scan.cpp',
  'config/concealment.cpp',
  'config/document.cpp',
  'config/files.cpp',
  'config/keys.cpp',
  'config/kubernetes.cpp',
  'config/load.cpp',
  'config/origins.cpp',
  'config/readers.cpp',
  'config/supervision.cpp',
  'config/value.cpp',
  'name.cpp',
  'plan/adoption.cpp',
  'plan/checks.cpp',
  'plan/command.cpp',
  'plan/conflicts.cpp',
  'plan/container_storage.cpp',
  'plan/environment.cpp',
  'plan/fleet.cpp',
  'plan/generated.cpp',
  'plan/memory_need.cpp',
  'plan/mounts.cpp',
  'plan/own_settings.cpp',
  'plan/plan.cpp',
  'plan/ports.cpp',
  'plan/profile.cpp',
  'plan/run_spec.cpp',
  'plan/settings.cpp',
  'plan/supervision.cpp',
  'plan/surroundings.cpp',
  'plan/unfit_settings.cpp',
  'storage/cluster_record.cpp',
  'storage/data_dir.cpp',
  'storage/id_range.cpp',
  'storage/identity.cpp',
  'storage/layout.cpp',
  'storage/run_logs.cpp',
  'storage/swap.cpp',
  'storage/vetting.cpp',
  'storage/working_set.cpp',
  implicit_include_directories: false,
  dependencies: [cgroups_dep, netns_dep, profiles_dep, json_dep, crypto_dep, toml_dep],
)
tenants_dep = declare_dependency(link_with: tenants_lib, dependencies: [cgroups_dep, netns_dep, profiles_dep])

subdir('backup')
