{{- $postgres := .Values.store.postgres.secret }}
{{- $claim := and (not $postgres) .Values.store.sqlite.persistent }}
{{- $resources := deepCopy .Values.resources }}
{{- $limits := $resources.limits | default dict }}
{{- $tolerations := .Values.tolerations | default list }}
{{- if .Values.gpu.enabled }}
  {{- $_ := set $resources "limits" (set $limits .Values.gpu.resource 1) }}
  {{- $tolerations = append $tolerations (dict "key" .Values.gpu.resource "operator" "Exists" "effect" "NoSchedule") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "osdre.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- if $postgres }}
    type: RollingUpdate
    rollingUpdate:
      {{- toYaml .Values.rollingUpdate | nindent 6 }}
    {{- else }}
    type: Recreate # one pod at a time has the SQLite file
    {{- end }}
  selector:
    matchLabels:
      {{- include "osdre.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "osdre.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named osdre would put its own OSDRE_* variables among the settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.pauseSeconds .Values.shutdown.drainSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        {{- if $claim }}
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- if and .Values.gpu.enabled .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ quote .Values.gpu.runtimeClassName }}
      {{- end }}
      containers:
        - name: osdre
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          ports:
            - name: http
              containerPort: 8000
          env:
            - name: OSDRE_HOST
              value: 0.0.0.0
            - name: OSDRE_PORT
              value: "8000"
            - name: OSDRE_MODELS
              value: {{ print "/models/" .Values.models.folder | clean | quote }}
            # Never `auto`: a pod that holds a GPU should fail if it cannot use it.
            - name: OSDRE_DEVICE
              value: {{ ternary "cuda" "cpu" .Values.gpu.enabled }}
            # The process sees all the node's cores, whatever its share of them.
            - name: OSDRE_THREADS
              valueFrom:
                resourceFieldRef:
                  resource: {{ if $limits.cpu }}limits.cpu{{ else }}requests.cpu{{ end }}
                  divisor: "1"
            - name: OSDRE_STORE
              {{- if $postgres }}
              valueFrom:
                secretKeyRef:
                  name: {{ quote $postgres }}
                  key: {{ quote .Values.store.postgres.key }}
              {{- else }}
              value: sqlite:////data/osdre.db
              {{- end }}
            {{- if .Values.apiKey.secret }}
            - name: OSDRE_API_KEY
              valueFrom:
                secretKeyRef:
                  name: {{ quote .Values.apiKey.secret }}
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
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 .Values.startupSeconds) 2 }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          # Patient, since a restart under load only adds to the load on the others.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ quote .Values.shutdown.pauseSeconds }}]
          resources:
            {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.models.volume }}
            # Whole, since a `subPath` would not follow a folder that is replaced.
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- if $claim }}
          persistentVolumeClaim:
            claimName: {{ include "osdre.name" . }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.models.volume }}
        - name: models
          {{- toYaml . | nindent 10 }}
        {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "osdre.selector" . | nindent 14 }}
