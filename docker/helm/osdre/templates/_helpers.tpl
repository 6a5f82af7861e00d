{{- define "osdre.name" -}}
{{- ternary .Release.Name (print .Release.Name "-osdre") (contains "osdre" .Release.Name) -}}
{{- end }}

{{- define "osdre.keySecret" -}}
{{- .Values.apiKey.secret | default (print (include "osdre.name" .) "-api-key") -}}
{{- end }}

{{- define "osdre.selector" -}}
app.kubernetes.io/name: osdre
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "osdre.labels" -}}
{{ include "osdre.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "osdre.metadata" -}}
name: {{ include "osdre.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "osdre.labels" . | nindent 2 }}
{{- end }}

{{- define "osdre.env" -}}
{{- $postgres := .Values.store.postgres.secret }}
{{- $limits := .Values.resources.limits | default dict }}
- name: OSDRE_HOST
  value: 0.0.0.0
- name: OSDRE_PORT
  value: "8000"
- name: OSDRE_MODELS
  value: {{ print "/models/" .Values.models.folder | clean | quote }}
# Never `auto`: a pod that holds a GPU should fail if it cannot use it.
- name: OSDRE_DEVICE
  value: {{ ternary "cuda" "cpu" .Values.gpu.enabled }}
{{- range $name := list "OSDRE_WORKERS" "OSDRE_THREADS" }}
- name: {{ $name }}
  {{- if and $.Values.gpu.enabled (eq $name "OSDRE_WORKERS") }}
  value: "1"
  {{- else }}
  valueFrom:
    resourceFieldRef:
      resource: {{ if $limits.cpu }}limits.cpu{{ else }}requests.cpu{{ end }}
      divisor: "1"
  {{- end }}
{{- end }}
- name: OSDRE_STORE
  {{- if $postgres }}
  valueFrom:
    secretKeyRef:
      name: {{ quote $postgres }}
      key: {{ quote .Values.store.postgres.key }}
  {{- else }}
  value: sqlite:////data/osdre.db
  {{- end }}
{{- if .Values.apiKey.disabled }}
{{- $name := include "osdre.name" . }}
{{- $full := print $name "." .Release.Namespace }}
- name: OSDRE_NO_KEY
  value: "1"
# The Service's names. Probes and Prometheus use the pod's address.
- name: OSDRE_ALLOW_HOST
  value: {{ $name }} {{ $full }} {{ $full }}.svc {{ $full }}.svc.cluster.local
{{- else }}
- name: OSDRE_API_KEY
  valueFrom:
    secretKeyRef:
      name: {{ include "osdre.keySecret" . | quote }}
      key: {{ quote .Values.apiKey.key }}
{{- end }}
{{- if .Values.notify.secret }}
- name: OSDRE_NOTIFY
  valueFrom:
    secretKeyRef:
      name: {{ quote .Values.notify.secret }}
      key: {{ quote .Values.notify.key }}
{{- end }}
# Left to itself, the service would link to the pod, which does not last.
- name: OSDRE_PUBLIC_URL
  value: {{ .Values.publicUrl | default (printf "http://%s.%s.svc:%v" (include "osdre.name" .) .Release.Namespace .Values.service.port) | quote }}
{{- end }}
