apiVersion: v1
kind: Service
metadata:
  name: {{ include "ranchshim.name" . | quote }}
  labels: {{- include "ranchshim.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "ranchshim.selector" . | nindent 4 }}
  ports:
    {{- range $name, $port := .Values.service.ports }}
    - { name: {{ $name | quote }}, port: {{ $port }}, targetPort: {{ $name | quote }} }
    {{- end }}
---
# Apart, so that a load balancer does not offer the metrics, and a tenant that is down still has them.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ranchshim.name" . }}-health
  labels:
    {{- include "ranchshim.labels" . | nindent 4 }}
    app.kubernetes.io/component: health
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "ranchshim.selector" . | nindent 4 }}
  ports:
    - { name: health, port: {{ .Values.healthPort }}, targetPort: health }
