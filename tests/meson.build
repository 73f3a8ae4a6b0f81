# Each test leaves a JUnit report here, from which scripts/totals counts the cases.
reports = meson.project_build_root() / 'reports'
run_catch = find_program('support/run-catch')

subdir('fuzz')
subdir('unit')

lesser_network = shared_module(
  'lesser_network',
  'support/programs/lesser_network.cpp',
  name_prefix: '',
  dependencies: dependency('libmnl'),
  override_options: ['b_sanitize=none'],
)
slow_conntrack = shared_module(
  'slow_conntrack',
  'support/programs/slow_conntrack.cpp',
  name_prefix: '',
  dependencies: dependency('libmnl'),
  override_options: ['b_sanitize=none'],
)
denied_calls = executable('denied-calls', 'support/programs/denied_calls.cpp', dependencies: dependency('libseccomp'))
cgroup_meter = executable('cgroup_meter', 'support/programs/cgroup_meter.cpp', dependencies: cgroups_dep)
saboteur = executable('saboteur', 'support/programs/saboteur.cpp', dependencies: [sys_dep, dependency('libseccomp')])
extracting_k3s = executable('extracting-k3s', 'support/programs/extracting_k3s.cpp', override_options: ['b_sanitize=none'])
# A sanitizer's runtime cannot be linked statically.
executable('probe', 'bench/probe.cpp', link_args: '-static', pie: false, override_options: ['b_sanitize=none'])

# Debian's own Python is the one that has Debian's pytest.
python = find_program('/usr/bin/python3', required: false, disabler: true)
in_vm = find_program('../scripts/in-vm')
outside = {
  'env': {'RANCHSHIM_BUILD': meson.project_build_root()},
  'workdir': meson.project_source_root(),
  'depends': [
    [ranchshim_exe, backup_exe],
    [lesser_network, slow_conntrack, denied_calls, cgroup_meter, saboteur, extracting_k3s],
  ],
  'timeout': 3000,
}

foreach suite : ['kube', 'node']
  arguments = ['-m', 'pytest', '--junitxml', reports / suite + '.xml', 'tests' / suite]
  # Several whole Kubernetes instances need both cores.
  test(suite, python, args: arguments, suite: suite, is_parallel: suite != 'kube', kwargs: outside)
endforeach

shipped = outside + {'depends': [programs, generated, bundle, image, deb]}
arguments = ['-m', 'pytest', '--junitxml', reports / 'deploy.xml', 'tests/deploy']
test('deploy', python, args: arguments, suite: 'deploy', kwargs: shipped)

# Name: the VM's mode, and its tests. Each VM takes one core, so the longest go first.
virtual_machines = {
  'node-v2': ['v2', 'tests/node'],
  'node-v1': ['v1', ['tests/node', '--old-kernel']],
  'collisions-v1': ['v1', 'tests/vm/test_collisions.py'],
  'collisions-v2': ['v2', 'tests/vm/test_collisions.py'],
  'disk-limits': ['v2', 'tests/vm/test_disk_limits.py'],
  'host-network': ['v2', 'tests/vm/test_host_network.py'],
  'systemd': ['systemd', ['tests/vm/test_doctor.py', 'tests/vm/test_systemd.py']],
}

foreach name, vm : virtual_machines
  arguments = ['--report', reports / name + '.xml', vm[0], 'pytest', vm[1]]
  test(name, in_vm, args: arguments, suite: 'vm', kwargs: outside)
endforeach

# Scenarios that are too slow for CI run only when asked for: `meson test --suite long`.
add_test_setup('usual', exclude_suites: ['long', 'real'], is_default: true)
long = shipped + {'suite': 'long', 'timeout': 7200}
# A kubelet with one CPU admits only one of the chart's pods.
foreach name, vm : {'chart_on_cgroup_v2': ['--cpus=2', 'v2'], 'docker': 'v2', 'units': 'systemd'}
  arguments = ['--report', reports / 'long-' + name + '.xml', vm, 'pytest', 'tests/long/test_@0@.py'.format(name)]
  test('long-' + name, in_vm, args: arguments, kwargs: long)
endforeach

# The whole node suite on cgroup v2, with the heavy tests that the `vm` suite leaves out.
parts = 4
foreach index : range(parts)
  name = 'long-node-v2-@0@'.format(index + 1)
  chosen = ['tests/node', '--part=@0@/@1@'.format(index + 1, parts)]
  test(name, in_vm, args: ['--heavy', '--report', reports / name + '.xml', 'v2', 'pytest', chosen], kwargs: long)
endforeach

# Name: pytest's arguments.
native_runs = {
  'long-faults': ['tests/long/test_faults.py'],
  'long-leaks': ['tests/long/test_leaks.py'],
  'long': ['tests/long', '--ignore=tests/long/test_faults.py', '--ignore=tests/long/test_leaks.py'],
  'old-kernel': ['tests/node', '--old-kernel'],
}
foreach name, chosen : native_runs
  test(name, python, args: ['-m', 'pytest', '--junitxml', reports / name + '.xml', chosen], kwargs: long)
endforeach

# Against the k3s programs and Rancher images that the caller names.
arguments = ['-m', 'pytest', '--junitxml', reports / 'real.xml', 'tests/real']
test('real', python, args: arguments, kwargs: shipped + {'suite': 'real', 'timeout': 21600})
