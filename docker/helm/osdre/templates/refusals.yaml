{{- /* Values that would install, and then go wrong in the cluster. This renders nothing. */ -}}
{{- $requests := .Values.resources.requests | default dict }}

{{- if not .Values.image.repository }}
  {{- fail "no osdre image is published; build docker/Dockerfile, push it, and set image.repository" }}
{{- end }}

{{- if not .Values.store.postgres.secret }}
  {{- $advice := "set store.postgres.secret to a Secret with a PostgreSQL URL" }}
  {{- if .Values.autoscaling.enabled }}
    {{- fail (print "autoscaling is on, but replicas cannot share a SQLite store; " $advice) }}
  {{- else if gt (int .Values.replicas) 1 }}
    {{- fail (print "replicas is " .Values.replicas ", but replicas cannot share a SQLite store; " $advice) }}
  {{- end }}
{{- end }}

{{- with .Values.store.postgres.secret }}
  {{- $secret := lookup "v1" "Secret" $.Release.Namespace . }}
  {{- $url := dig "data" $.Values.store.postgres.key "" $secret | b64dec }}
  {{- if and $url (not (hasPrefix "postgres" $url)) }}
    {{- fail "the Secret of store.postgres does not hold a PostgreSQL URL; give one like postgresql://USER:PASSWORD@HOST/DATABASE" }}
  {{- end }}
{{- end }}

{{- if and .Values.apiKey.disabled .Values.apiKey.secret }}
  {{- fail "apiKey.disabled is true, but apiKey.secret names a key; unset one of them" }}
{{- end }}

{{- if .Values.autoscaling.enabled }}
  {{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) }}
    {{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas; lower it" }}
  {{- end }}
{{- end }}

{{- if not (or $requests.cpu (.Values.resources.limits | default dict).cpu) }}
  {{- fail "the number of workers comes from the CPU limit or request; set resources.limits.cpu" }}
{{- end }}

{{- /* The Prometheus Operator sends a key as it is, and a newline cannot be in a header. */}}
{{- if and .Values.serviceMonitor.enabled .Values.apiKey.secret }}
  {{- $secret := lookup "v1" "Secret" .Release.Namespace .Values.apiKey.secret }}
  {{- $key := dig "data" .Values.apiKey.key "" $secret | b64dec }}
  {{- if ne $key (trim $key) }}
    {{- fail "the API key in its Secret ends in a newline, so Prometheus could not scrape; make the Secret again without it" }}
  {{- end }}
{{- end }}
