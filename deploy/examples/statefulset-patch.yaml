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
          command:
            - /opt/ranchshim/ranchshim
            - run
            - --default=lifecycle.restart=on-failure
            - --set=health.listen=0.0.0.0:9465
            # For a sidecar that backs etcd up. Only the pod's own containers reach it.
            - --set=network.publish.etcd={port=2379,host_port=2379,host_ip="127.0.0.1"}
            - --
            - entrypoint.sh
          # A probe of Rancher's own ports would kill a pod that waits for its turn at the gate. A patch is merged
          # into the old probe, so null takes out what that may have had.
          startupProbe: null
          livenessProbe:
            httpGet: { path: /livez, port: 9465, scheme: HTTP, host: null, httpHeaders: null }
            exec: null
            grpc: null
            tcpSocket: null
            initialDelaySeconds: null
            periodSeconds: 10
            timeoutSeconds: 5
            # /livez fails while the launcher stops a hung Rancher and pauses before a restart. Keep the 50 s from the
            # first failure to the last above the grace period, so that kubelet does not end the inner pods meanwhile.
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: 9465, scheme: HTTP, host: null, httpHeaders: null }
            exec: null
            grpc: null
            tcpSocket: null
            initialDelaySeconds: null
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - { name: ranchshim, mountPath: /opt/ranchshim, readOnly: true }
            - { name: ranchshim-gate, mountPath: /run/ranchshim/gate }
      volumes:
        - { name: ranchshim, emptyDir: {} }
        - { name: ranchshim-gate, hostPath: { path: /run/ranchshim/gate, type: DirectoryOrCreate } }
