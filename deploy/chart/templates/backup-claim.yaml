{{- $backup := .Values.backup | default dict -}}
{{- if and $backup.interval (not $backup.existingClaim) -}}
# Not a claim template, since a StatefulSet that exists cannot be given another.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "ranchshim.name" . }}-backups
  labels: {{- include "ranchshim.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- if kindIs "string" $backup.storageClass }}
  storageClassName: {{ $backup.storageClass | quote }}
  {{- end }}
  resources:
    requests: { storage: {{ required "backup.interval needs backup.size or backup.existingClaim" $backup.size | quote }} }
{{- end }}
