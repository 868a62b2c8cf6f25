# For a Prometheus on the network of compose.yaml. It asks each replica itself: through the proxy,
# every scrape would reach a different one.
scrape_configs:
  - job_name: gradserve
    authorization:
      credentials_file: /run/secrets/gradserve-api-key
    dns_sd_configs:
      - {names: [gradserve], type: A, port: 8080}
