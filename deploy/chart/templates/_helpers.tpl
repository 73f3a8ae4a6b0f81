{{/* The name of the tenant and of its objects. A StatefulSet's pods need it to be a label of at most 52. */}}
{{- define "ranchshim.name" -}}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,50}[a-z0-9])?$" .Release.Name) -}}
{{- fail "name the release with up to 52 lower-case letters, digits and hyphens, starting with a letter" -}}
{{- end -}}
{{- .Release.Name -}}
{{- end -}}

{{- define "ranchshim.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "ranchshim.labels" -}}
{{ include "ranchshim.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{/* The user's keys, with those that the pod's mounts, ports and probes rely on. */}}
{{- define "ranchshim.tenantFile" -}}
{{- $tenant := deepCopy .Values.tenant -}}
{{- $owned := dict
      "storage.data_dir" "persistence"
      "health.listen" "healthPort"
      "gate.dir" "gate.hostPath" -}}
{{- range $key, $instead := $owned -}}
{{- $path := splitList "." $key -}}
{{- if hasKey (get $tenant (first $path) | default dict) (last $path) -}}
{{- fail (printf "tenant.%s is the chart's to set: use %s" $key $instead) -}}
{{- end -}}
{{- end -}}
{{- $publish := dict -}}
{{- range $name, $port := .Values.service.ports -}}
{{- if hasKey (dig "network" "publish" dict $tenant) $name -}}
{{- fail (printf "tenant.network.publish.%s is the chart's to set: use service.ports.%s" $name $name) -}}
{{- end -}}
{{- if or (eq $name "health") (eq (int $port) (int $.Values.healthPort)) -}}
{{- fail (printf "service.ports.%s clashes with the health port: change its name or number, or healthPort" $name) -}}
{{- end -}}
{{- $_ := set $publish $name (dict "port" (int $port) "host_port" (int $port)) -}}
{{- end -}}
{{- $own := dict
      "name" (include "ranchshim.name" .)
      "storage" (dict "data_dir" "/var/lib/rancher")
      "network" (dict "publish" $publish)
      "gate" (dict "dir" "/run/ranchshim/gate")
      "health" (dict "listen" (printf "0.0.0.0:%d" (int .Values.healthPort))) -}}
{{- mergeOverwrite $own $tenant | toToml -}}
{{- end -}}

{{/*
The command with its arguments, as JSON. Behind an Ingress with a certificate of its own, Rancher must not tell agents
to trust only Rancher's authority. It refuses --no-cacerts beside a cacerts.pem, so a mount there leaves it to the user.
*/}}
{{- define "ranchshim.workload" -}}
{{- $words := concat .Values.command (.Values.args | default list) -}}
{{- $isRancher := eq (get .Values.tenant "profile") "rancher" -}}
{{- $isSettled := false -}}
{{- range $words -}}
{{- $isRancher = or $isRancher (has (base (toString .)) (list "entrypoint.sh" "rancher")) -}}
{{- $isSettled = or $isSettled (regexMatch "(^| )--?no-cacerts" (toString .)) -}}
{{- end -}}
{{- range concat (.Values.extraVolumeMounts | default list) (dig "storage" "mounts" list .Values.tenant) -}}
{{- $isSettled = or $isSettled (regexMatch "^/etc/rancher/ssl(/|/cacerts.pem)?$" (.mountPath | default .target | toString)) -}}
{{- end -}}
{{- if and .Values.ingress.enabled .Values.ingress.tlsSecret $isRancher (not $isSettled) -}}
{{- $words = append $words "--no-cacerts" -}}
{{- end -}}
{{- toJson $words -}}
{{- end -}}

{{/* A duration such as 1m30s in seconds, rounded up. */}}
{{- define "ranchshim.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 -}}
{{- $seconds := 0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 -}}
{{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- ceil $seconds | int -}}
{{- end -}}

{{/* lifecycle.stop_timeout in seconds, and time for the launcher to clean up after it. */}}
{{- define "ranchshim.gracePeriod" -}}
{{- include "ranchshim.seconds" .Values.tenant.lifecycle.stop_timeout | add 15 -}}
{{- end -}}

{{/*
/livez fails while the launcher stops a hung workload and pauses before the restart. The time from the first failure to
the last is longer than that, or kubelet would end the inner pods. A crash loop fails for longer still.
*/}}
{{- define "ranchshim.livenessTiming" -}}
{{- $timing := mergeOverwrite (dict "periodSeconds" 10 "timeoutSeconds" 5) (.Values.livenessProbe | default dict) -}}
{{- $periods := divf (max 40 (include "ranchshim.gracePeriod" .)) $timing.periodSeconds | ceil -}}
{{- merge $timing (dict "failureThreshold" (add $periods 2)) | toYaml -}}
{{- end -}}

{{/* Requests default to limits. Init containers count towards the QoS class, and cost nothing with the pod's amounts. */}}
{{- define "ranchshim.resources" -}}
{{- $limits := dig "limits" dict (. | default dict) -}}
{{- $requests := dig "requests" dict (. | default dict) -}}
{{- dict "limits" $limits "requests" (mergeOverwrite (deepCopy $limits) $requests) | toYaml -}}
{{- end -}}
