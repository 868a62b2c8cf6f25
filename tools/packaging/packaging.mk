# make install       installs the server, its manual and a systemd unit (PREFIX, DESTDIR)
# make uninstall     removes them, but keeps settings that were edited
# make deb           builds build/gradserve_VERSION_ARCH.deb (MAINTAINER: its contact)
# make package-test  checks the installed files, the man page, the unit and the .deb
# make install-test  installs from the .deb and from a clone in containers, and uses the server

PREFIX ?= /usr/local
# Not every shell expands the tilde in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),,$(PREFIX))/etc
MAINTAINER ?= gradserve maintainers <maintainers@gradserve.invalid>

PACKAGING := tools/packaging
INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/gradserve
INSTALLED_PAGE = $(DESTDIR)$(PREFIX)/share/man/man1/gradserve.1
INSTALLED_DOCS = $(DESTDIR)$(PREFIX)/share/doc/gradserve
INSTALLED_UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/gradserve.service
INSTALLED_USER = $(DESTDIR)$(PREFIX)/lib/sysusers.d/gradserve.conf
INSTALLED_SETTINGS = $(DESTDIR)$(SYSCONFDIR)/default/gradserve

# The examples import the Python package. A link among them lets them do so without pip.
DOCUMENTS := README.md CHANGELOG.md LICENSE docs examples \
	$(addprefix clients/python/,README.md pyproject.toml gradserve)

substitute = -e 's|@$(1)@|$(subst &,\&,$($(1)))|g'
FILL = sed $(foreach name,PREFIX SYSCONFDIR VERSION MAINTAINER,$(call substitute,$(name)))
INSTALL_DATA := install -D -m 644

.PHONY: install install-files uninstall deb package-test install-test

# Whoever stages files in a DESTDIR is making a package, and sees to its dependencies.
install:
	$(if $(DESTDIR),,@$(DEPS))
	@$(MAKE) $(PARALLEL) install-files

$(BUILD)/gradserve.1.in: $(BUILD)/gradserve $(PACKAGING)/man.awk $(PACKAGING)/gradserve.1.in
	$< --help | awk -f $(PACKAGING)/man.awk - $(PACKAGING)/gradserve.1.in > $@

install-files: $(BUILD)/gradserve $(BUILD)/gradserve.1.in
	install -D $(BUILD)/gradserve '$(INSTALLED_PROGRAM)'
	$(FILL) $(BUILD)/gradserve.1.in | $(INSTALL_DATA) /dev/stdin '$(INSTALLED_PAGE)'
	$(FILL) $(PACKAGING)/gradserve.service.in | $(INSTALL_DATA) /dev/stdin '$(INSTALLED_UNIT)'
	$(INSTALL_DATA) $(PACKAGING)/sysusers.conf '$(INSTALLED_USER)'
	test -e '$(INSTALLED_SETTINGS)' || install -D -m 600 $(PACKAGING)/settings '$(INSTALLED_SETTINGS)'
	rm -rf '$(INSTALLED_DOCS)' && install -d '$(INSTALLED_DOCS)/clients/python'
	tar -c --exclude=__pycache__ --mode=u=rwX,go=rX $(DOCUMENTS) | \
		tar -x --no-same-owner --same-permissions -C '$(INSTALLED_DOCS)'
	ln -s ../clients/python/gradserve '$(INSTALLED_DOCS)/examples/gradserve'

uninstall:
	rm -f '$(INSTALLED_PROGRAM)' '$(INSTALLED_PAGE)' '$(INSTALLED_UNIT)' '$(INSTALLED_USER)'
	rm -rf '$(INSTALLED_DOCS)'
	if cmp -s $(PACKAGING)/settings '$(INSTALLED_SETTINGS)'; then rm '$(INSTALLED_SETTINGS)'; fi

# debhelper works in a temporary folder, from which debian/rules calls make install here.
deb:
	@$(DEPS) deb
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && mkdir "$$work/source" && \
	cp -r $(PACKAGING)/debian "$$work/source" && cd "$$work/source" && \
	$(FILL) -e "s|@DATE@|$$(date -R $${SOURCE_DATE_EPOCH:+-d @$$SOURCE_DATE_EPOCH})|" \
		-i debian/changelog debian/control && \
	MAKEFLAGS= CHECKOUT='$(CURDIR)' OBJECTS='$(BUILD)/deb' \
		dpkg-buildpackage --build=binary --no-sign --no-check-builddeps && \
	mv ../gradserve_*.deb '$(abspath $(BUILD))'

DEB = $(BUILD)/gradserve_$(VERSION)_$$(dpkg --print-architecture).deb

package-test: deb
	@tools/deps scripts python deb-test
	DEB=$(DEB) SYSTEM_PYTHON=$(SYSTEM_PYTHON) $(UNITTEST) tests.deploy.test_package

install-test: deb
	@tools/deps scripts image
	DEB=$(DEB) $(UNITTEST) tests.deploy.test_install
