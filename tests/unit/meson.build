catch_main = static_library('catch_main', 'main.cpp', override_options: ['optimization=0'])

# One program for each folder, so that a change rebuilds and relinks little.
unit_tests = {
  'profiles': [tenants_dep, files('profile_data_test.cpp', 'profile_settings_test.cpp')],
  'cgroups': [cgroups_dep, files('cgroups_test.cpp')],
  'netns': [netns_dep, files('netns_test.cpp')],
  'parsers': [fuzz_targets, files('parsers_test.cpp')],
  'sys': [sys_dep, files('sys_test.cpp')],
  'tenants': [shim_dep, files('lifecycle_test.cpp', 'supervisor_test.cpp', 'tenants_test.cpp') + hand_over],
}

foreach name, parts : unit_tests
  program = executable(
    name + '_test',
    parts[1],
    dependencies: parts[0],
    cpp_args: '-DRANCHSHIM_FUZZ_SEEDS="@0@"'.format(fuzz_seeds),
    link_with: catch_main,
    override_options: ['optimization=0'],
    build_by_default: false,
  )
  test(name, run_catch, args: [program, reports / name + '.xml'], suite: 'unit', timeout: 120)
endforeach
