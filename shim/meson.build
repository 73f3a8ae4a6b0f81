shim_dep = declare_dependency(dependencies: tenants_dep)
