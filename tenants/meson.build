tenants_dep = declare_dependency(dependencies: [cgroups_dep, netns_dep])
