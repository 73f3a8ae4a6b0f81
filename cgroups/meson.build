cgroups_lib = static_library(
  'cgroups',
  'claim.cpp',
  'control.cpp',
  'delegation.cpp',
  'hierarchy.cpp',
  'home.cpp',
  'home_limits.cpp',
  'leaf.cpp',
  'limits.cpp',
  'load.cpp',
  'meter.cpp',
  'oom_notifier.cpp',
  'settings.cpp',
  'tree.cpp',
  implicit_include_directories: false,
  dependencies: sys_dep,
)
cgroups_dep = declare_dependency(link_with: cgroups_lib, dependencies: sys_dep)
