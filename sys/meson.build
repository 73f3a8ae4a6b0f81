sys_lib = static_library(
  'sys',
  'channel.cpp',
  'dir.cpp',
  'fd.cpp',
  'file.cpp',
  'lock.cpp',
  'mount.cpp',
  'mountinfo.cpp',
  'process.cpp',
  'text.cpp',
  'units.cpp',
  include_directories: root_include,
  dependencies: fmt_dep,
)
sys_dep = declare_dependency(link_with: sys_lib, include_directories: root_include, dependencies: fmt_dep)
