netns_lib = static_library(
  'netns',
  'address.cpp',
  'allocation.cpp',
  'host.cpp',
  'resolv_conf.cpp',
  dependencies: sys_dep,
)
netns_dep = declare_dependency(link_with: netns_lib, dependencies: sys_dep)
