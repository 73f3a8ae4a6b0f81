sys_lib = static_library(
  'sys',
  'capabilities.cpp',
  'channel.cpp',
  'directory.cpp',
  'fd.cpp',
  'files.cpp',
  'lock.cpp',
  'mounts.cpp',
  'mountinfo.cpp',
  'process.cpp',
  'text.cpp',
  'units.cpp',
  'xattrs.cpp',
  implicit_include_directories: false,
  include_directories: root_include,
  dependencies: [fmt_dep, dependency('libcap')],
)
sys_dep = declare_dependency(link_with: sys_lib, include_directories: root_include, dependencies: fmt_dep)
