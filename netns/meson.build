netns_dep = declare_dependency(dependencies: sys_dep)
