{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "ranchshim.name" $ | quote }}
  labels: {{- include "ranchshim.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ranchshim.selector" $ | nindent 6 }}
  {{- if kindIs "slice" .egress }}
  policyTypes: [Ingress, Egress]
  egress: {{ toJson .egress }}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
  {{- /* A rule with no peers would admit everyone. */}}
  {{- if or .from .metricsFrom }}
  ingress:
    {{- with .from }}
    - from: {{ toJson . }}
      ports:
        {{- range $.Values.service.ports }}
        - port: {{ . }}
        {{- end }}
    {{- end }}
    {{- with .metricsFrom }}
    - from: {{ toJson . }}
      ports:
        - port: {{ $.Values.healthPort }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
