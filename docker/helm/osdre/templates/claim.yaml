{{- if and (not .Values.store.postgres.secret) .Values.store.sqlite.persistent }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "osdre.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # the monitors' history outlives the release
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.store.sqlite.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.store.sqlite.size }}
{{- end }}
