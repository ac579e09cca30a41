# Needs the image of the Dockerfile beside this file, and a claim named tfbivae-served whose volume
# holds the folder of versions and can be mounted by several nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tfbivae
spec:
  replicas: 2
  selector:
    matchLabels: {app: tfbivae}
  template:
    metadata:
      labels: {app: tfbivae}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: serving
          image: tfbivae-serving:0.1.0 # put your registry in front
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          # The ports open once the first version is loaded and warmed up.
          startupProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /v1/models/tfbivae/metadata, port: rest}
          livenessProbe:
            tcpSocket: {port: grpc}
          # Two versions are in memory during a change: allow twice a version's size on disk.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: served, mountPath: /models/tfbivae, readOnly: true}
      volumes:
        - name: served
          persistentVolumeClaim: {claimName: tfbivae-served, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: tfbivae
spec:
  selector: {app: tfbivae}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: rest, port: 8501, targetPort: rest}
