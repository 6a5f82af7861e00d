{{- define "osdre.name" -}}
{{- ternary .Release.Name (print .Release.Name "-osdre") (contains "osdre" .Release.Name) -}}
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
