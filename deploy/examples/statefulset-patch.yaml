# Adds ranchshim to a StatefulSet that runs the Rancher image in a privileged container named "rancher":
#   kubectl patch statefulset NAME --patch-file statefulset-patch.yaml
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 40
      initContainers:
        - name: ranchshim
          image: localhost/ranchshim:0.1.0
          args: [install, /target]
          volumeMounts: [{ name: ranchshim, mountPath: /target }]
      containers:
        - name: rancher
          command: [/opt/ranchshim/ranchshim, run, --, entrypoint.sh]
          volumeMounts:
            - { name: ranchshim, mountPath: /opt/ranchshim, readOnly: true }
            - { name: ranchshim-gate, mountPath: /run/ranchshim/gate }
      volumes:
        - { name: ranchshim, emptyDir: {} }
        - { name: ranchshim-gate, hostPath: { path: /run/ranchshim/gate, type: DirectoryOrCreate } }
