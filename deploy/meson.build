generate = executable(
  'generate',
  'generate/completions.cpp',
  'generate/main.cpp',
  'generate/man_page.cpp',
  'generate/schema.cpp',
  hand_over,
  implicit_include_directories: false,
  dependencies: [shim_dep, json_dep],
)

share = get_option('datadir')
# Kind: the file, and where it is installed.
generated_files = {
  'man': ['ranchshim.8', get_option('mandir') / 'man8'],
  'bash': ['ranchshim', share / 'bash-completion/completions'],
  'zsh': ['_ranchshim', share / 'zsh/site-functions'],
  'schema': ['tenant.schema.json', share / 'ranchshim'],
}
generated = []
foreach kind, file : generated_files
  generated += custom_target(output: file[0], command: [generate, kind], capture: true, install: true, install_dir: file[1])
endforeach
alias_target('installable', programs, generated)

units = ['ranchshim@.service', 'ranchshim-backup.service', 'ranchshim-backup.timer']
install_data(units, install_dir: 'lib/systemd/system')
install_data('alerts.yaml', install_dir: share / 'doc/ranchshim')
install_subdir('examples', install_dir: share / 'doc/ranchshim')
install_subdir('../docs', install_dir: share / 'doc/ranchshim', strip_directory: true)
