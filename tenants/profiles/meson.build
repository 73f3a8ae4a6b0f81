profiles_lib = static_library(
  'profiles',
  'abilities.cpp',
  'command_line.cpp',
  'continuity.cpp',
  'datastore.cpp',
  'generate.cpp',
  'kubeconfig.cpp',
  'links.cpp',
  'profile.cpp',
  'settings.cpp',
  'signatures.cpp',
  'version.cpp',
  'yaml.cpp',
  implicit_include_directories: false,
  dependencies: [sys_dep, json_dep, dependency('yaml-0.1')],
)
profiles_dep = declare_dependency(link_with: profiles_lib, dependencies: sys_dep)
