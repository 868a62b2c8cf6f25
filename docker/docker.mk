# make docker-test  builds the image and uses it: with Docker or, as root, with buildah
# make proxy-test   stops replicas under load behind HAProxy (ROUNDS: how many times)
# make deploy-test  checks the Compose file, the Kubernetes manifests and /metrics; needs micromamba

UNITTEST = GRADSERVE=$(BUILD)/gradserve python3 -m unittest --verbose
DEPLOY_TOOLS := $(BUILD)/deploy-tools

.PHONY: docker-test proxy-test deploy-test

docker-test:
	@tools/deps scripts image
	$(UNITTEST) tests.deploy.test_image

# In a network of its own, haproxy.cfg can be used as it is: with its ports and its DNS server.
proxy-test:
	+$(call install_and_build,scripts proxy)
	PATH="$$PATH:/usr/sbin:/sbin" unshare --map-root-user --net --pid --fork --kill-child \
		env $(UNITTEST) tests.deploy.test_proxy

deploy-test: $(DEPLOY_TOOLS)/bin/promtool
	+$(call install_and_build,scripts manifests)
	yamllint --strict --config-file docker/.yamllint docker
	PATH="$(abspath $(DEPLOY_TOOLS))/bin:$$PATH" $(UNITTEST) tests.deploy.test_manifests

# Debian's prometheus is only unpacked: installing it would start a service.
$(DEPLOY_TOOLS)/bin/promtool:
	rm -rf $(DEPLOY_TOOLS)
	micromamba create --quiet --yes --prefix $(abspath $(DEPLOY_TOOLS)) \
		--override-channels --channel conda-forge kustomize=5 docker-compose
	cd $(DEPLOY_TOOLS) && mkdir -p apt/lists/partial && \
		apt="apt-get -qq -o Dir::State::Lists=$$PWD/apt/lists -o Dir::Cache=$$PWD/apt" && \
		apt="$$apt -o APT::Sandbox::User=$$(id -un)" && \
		{ $$apt update; $$apt download prometheus; } && \
		dpkg-deb --extract prometheus_*.deb apt && mv apt/usr/bin/promtool bin && rm -r apt *.deb
