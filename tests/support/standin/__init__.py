"""A stand-in for k3s, made of unmodified upstream Kubernetes, etcd and containerd.

It has k3s's outward shape: the command, the settings files, the ports and the layout on disk.
It shares no code with k3s. The components' own parsers judge the `*-arg` settings.

STANDIN_KUBERNETES names an installed release (a folder called after its version, with bin/
inside), and STANDIN_CNI the folder of CNI plugins. Everything else is found on PATH.
"""
