"""Real k3s and Rancher, in the tenants and containers of a throwaway node."""
