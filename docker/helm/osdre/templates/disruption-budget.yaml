{{- if and .Values.disruptionBudget.enabled .Values.store.postgres.secret }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "osdre.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "osdre.selector" . | nindent 6 }}
{{- end }}
