# SERVED=/path/to/served docker compose -f serving/compose.yaml up --build
services:
  tfbivae:
    build: .
    # BATCHING=on adds both flags: TF Serving will not start with the second alone.
    command: "${BATCHING:+--enable_batching --batching_parameters_file=/etc/tfbivae/batching.config}"
    restart: unless-stopped
    # The server has no authentication, so its ports stay on this machine.
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - "${SERVED:?set SERVED to the absolute path given to tfbivae export}:/models/tfbivae:ro"
