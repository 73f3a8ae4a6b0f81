{{- $name := include "ranchshim.name" . -}}
{{- $image := printf "%s:%s" .Values.image.repository .Values.image.tag -}}
{{- $backup := .Values.backup | default dict -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name | quote }}
  labels: {{- include "ranchshim.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}-health
  selector:
    matchLabels: {{- include "ranchshim.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ranchshim.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: rancher
        checksum/tenant: {{ include "ranchshim.tenantFile" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "ranchshim.gracePeriod" . }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      initContainers:
        - name: ranchshim
          image: "{{ .Values.shimImage.repository }}:{{ .Values.shimImage.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.shimImage.pullPolicy }}
          args: [install, /target]
          resources: {{- include "ranchshim.resources" .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: ranchshim, mountPath: /target }
        {{- if .Values.persistence.copyAirgapImages }}
        - name: airgap-images
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - sh
            - -c
            - |
              {{- .Files.Get "copy-airgap-images.sh" | trim | nindent 14 }}
          resources: {{- include "ranchshim.resources" .Values.resources | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /volume }
        {{- end }}
      containers:
        - name: rancher
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/opt/ranchshim/ranchshim, run, --config, /etc/ranchshim/tenant.toml, --]
          args: {{ include "ranchshim.workload" . }}
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            privileged: true
          resources: {{- include "ranchshim.resources" .Values.resources | nindent 12 }}
          ports:
            {{- range $portName, $port := .Values.service.ports }}
            - { name: {{ $portName | quote }}, containerPort: {{ $port }} }
            {{- end }}
            - { name: health, containerPort: {{ .Values.healthPort }} }
          # /livez is green while the tenant waits and starts, so a slow start needs no startup probe.
          livenessProbe:
            httpGet: { path: /livez, port: health }
            {{- include "ranchshim.livenessTiming" . | nindent 12 }}
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - { name: data, mountPath: /var/lib/rancher }
            - { name: ranchshim, mountPath: /opt/ranchshim, readOnly: true }
            - { name: tenant, mountPath: /etc/ranchshim, readOnly: true }
            {{- if .Values.gate.enabled }}
            - { name: gate, mountPath: /run/ranchshim/gate }
            {{- end }}
            {{- if $backup.interval }}
            - { name: ranchshim-control, mountPath: /run/ranchshim/tenants }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if $backup.interval }}
        # The Rancher image has a shell, which ranchshim's own lacks.
        - name: ranchshim-backup
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - sh
            - -c
            - |
              {{- .Files.Get "back-up.sh" | trim | nindent 14 }}
            - back-up.sh
          args:
            - {{ get .Values.tenant "name" | default $name | quote }}
            - /backups
            - {{ include "ranchshim.seconds" $backup.interval | quote }}
            - --keep={{ required "backup.interval needs backup.keep" $backup.keep | int }}
            {{- if $backup.stop }}
            - --stop
            {{- end }}
          # Without this, the kernel hides trusted.* attributes, and SELinux bars the way to the launcher's socket.
          securityContext:
            privileged: true
          resources: {{- include "ranchshim.resources" $backup.resources | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/rancher }
            - { name: ranchshim, mountPath: /opt/ranchshim, readOnly: true }
            - { name: ranchshim-control, mountPath: /run/ranchshim/tenants }
            - { name: ranchshim-backups, mountPath: /backups }
        {{- end }}
        {{- with .Values.sidecars }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: ranchshim
          emptyDir: {}
        - name: tenant
          secret: { secretName: {{ $name }}-tenant, defaultMode: 256 } # 0400
        {{- if .Values.gate.enabled }}
        - name: gate
          hostPath: { path: {{ .Values.gate.hostPath | quote }}, type: DirectoryOrCreate }
        {{- end }}
        {{- with .Values.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim: { claimName: {{ . | quote }} }
        {{- end }}
        {{- if $backup.interval }}
        - name: ranchshim-control
          emptyDir: { medium: Memory }
        - name: ranchshim-backups
          persistentVolumeClaim: { claimName: {{ $backup.existingClaim | default (printf "%s-backups" $name) | quote }} }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- if not .Values.persistence.existingClaim }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" .Values.persistence.storageClass }}
        storageClassName: {{ .Values.persistence.storageClass | quote }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.persistence.size | quote }} }
  {{- end }}
