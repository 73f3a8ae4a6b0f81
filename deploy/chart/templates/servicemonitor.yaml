{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "ranchshim.name" . | quote }}
  labels:
    {{- merge (include "ranchshim.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "ranchshim.selector" . | nindent 6 }}
      app.kubernetes.io/component: health
  endpoints:
    - { port: health, path: /metrics, interval: {{ .Values.serviceMonitor.interval | quote }} }
{{- end }}
