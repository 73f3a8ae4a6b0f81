"""Rootful VMs that boot from this machine's own root."""
