# A Secret, since a tenant file may hold tokens.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "ranchshim.name" . }}-tenant
  labels: {{- include "ranchshim.labels" . | nindent 4 }}
data:
  tenant.toml: {{ include "ranchshim.tenantFile" . | b64enc }}
