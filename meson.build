project(
  'ranchshim',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20',
    'warning_level=2',
    'werror=true',
    'optimization=2',
    'debug=false',
    'b_pie=true',
    # Most of a file's cost, to g++ and to clang-tidy, is the library headers that its neighbours include too.
    # So a file-local name must be unique within its library.
    'unity=on',
    'unity_size=12',
  ],
)

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wconversion', '-fstack-protector-strong', '-D_GLIBCXX_ASSERTIONS', language: 'cpp')
# It takes every source of a batch for a header.
add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'cpp')

root_include = include_directories('.')
# The C++ libraries are compiled in: binding their symbols took a tenth of a launch. OpenSSL and the other
# C libraries stay shared, for their security updates.
fmt_dep = declare_dependency(
  dependencies: dependency('fmt').partial_dependency(includes: true),
  compile_args: '-DFMT_HEADER_ONLY',
)
spdlog_dep = declare_dependency(
  dependencies: dependency('spdlog').partial_dependency(includes: true),
  compile_args: '-DSPDLOG_FMT_EXTERNAL',
)
toml_dep = dependency('tomlplusplus').partial_dependency(includes: true)
# The launcher loads it on demand.
openssl_dep = dependency('openssl', version: '>= 3.0')
openssl_headers = openssl_dep.partial_dependency(includes: true, compile_args: true)
# The launcher has one thread and forks, so Asio needs neither locks nor a resolver thread.
asio_dep = declare_dependency(
  dependencies: dependency('boost', version: '>= 1.81', include_type: 'system'),
  compile_args: ['-DBOOST_ASIO_DISABLE_THREADS', '-DBOOST_ASIO_NO_DEPRECATED'],
)

subdir('sys')
subdir('cgroups')
subdir('netns')
subdir('tenants')
subdir('shim')

ranchshim_exe = executable(
  'ranchshim',
  launcher_main,
  dependencies: shim_dep,
  link_args: ['-static-libstdc++', '-static-libgcc'],
  install: true,
)
# Linked with OpenSSL, so that the bundle and the package's dependencies have it.
backup_exe = executable(
  'ranchshim-backup',
  backup_main,
  dependencies: [shim_dep, backup_dep],
  link_args: ['-Wl,--push-state,--no-as-needed', '-lssl', '-lcrypto', '-Wl,--pop-state'],
  install: true,
)

programs = [ranchshim_exe, backup_exe]

subdir('deploy')

# These three are built only when asked for, and belong at the top of the build directory.
bundle = custom_target('bundle', output: 'bundle', command: [find_program('scripts/make-bundle'), '@OUTPUT@', programs])
image = custom_target(
  output: 'ranchshim-image.tar',
  command: [find_program('scripts/make-image'), '@OUTPUT@', bundle, 'localhost/ranchshim:' + meson.project_version()],
)
deb = custom_target(
  output: 'ranchshim.deb',
  command: [find_program('scripts/make-deb'), '@OUTPUT@', '.', get_option('prefix'), meson.project_version()],
  depends: [programs, generated],
  # It also holds files that Meson only copies.
  build_always_stale: true,
  build_by_default: false,
)

subdir('tests')
