# Gives the replicas of compose.yaml the machine's NVIDIA GPUs:
#   docker compose -f docker/compose.yaml -f docker/compose.nvidia.yaml up --build
services:
  gradserve:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, compute, graphics, utility]}
