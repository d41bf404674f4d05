# Installing, and the two packages.

PREFIX ?= /usr/local
ZSH_COMPLETIONS ?= site-functions
MAINTAINER ?= outlast <root@localhost>

.PHONY: install uninstall dist

ROOT = $(DESTDIR)$(PREFIX)
# What `outlast generate` prints, each with its place.
GENERATED = man:man/man1/outlast.1 bash:bash-completion/completions/outlast \
	zsh:zsh/$(ZSH_COMPLETIONS)/_outlast fish:fish/vendor_completions.d/outlast.fish

# The Lua is for editors, which read its annotations. The binary has its own.
install: $(OUTLAST)
	install -D $(OUTLAST) "$(ROOT)/bin/outlast"
	for each in $(GENERATED); do $(OUTLAST) generate $${each%:*} | \
	  install -D -m 644 /dev/stdin "$(ROOT)/share/$${each#*:}" || exit; done
	for file in $$(find lua -name '*.lua'); do \
	  install -D -m 644 $$file "$(ROOT)/share/outlast/$$file" || exit; done
	for file in $$(find README.md docs examples policies -type f -not -name '*.pyc'); do \
	  install -D -m $$([ -x $$file ] && echo 755 || echo 644) $$file \
	    "$(ROOT)/share/doc/outlast/$$file" || exit; done

uninstall:
	for each in $(GENERATED); do rm -f "$(ROOT)/share/$${each#*:}"; done
	rm -rf "$(ROOT)/bin/outlast" "$(ROOT)/share/outlast" "$(ROOT)/share/doc/outlast"

VERSION := $(shell cut -d '"' -f 2 lua/outlast/util/version.lua)
DIST := $(BUILD)/dist
TARBALL := outlast-$(VERSION)-linux-$(shell uname -m)
# 2.34 if it was built on Debian 12 or before. Later headers rename strtol and fmod.
NEEDED_GLIBC = $(shell objdump -p $(OUTLAST) | grep -oP 'GLIBC_\K[\d.]+' | sort -V | tail -n 1)

# Fills the prefix $(1), with make's variables $(2).
define stage
$(MAKE) -s install DESTDIR= PREFIX=$(1) $(2)
strip $(1)/bin/outlast
mkdir -p $(1)/lib/outlast
$(LD) -r -S -o $(1)/lib/outlast/outlast.o $(OBJECTS)
sh src/package/licences.sh $(1)/share/doc/outlast "$(LIBRARIES)" $(EMBEDDED_PACKAGES)
chmod -R u=rwX,go=rX $(1)
endef

dist: $(OUTLAST)
	rm -rf $(DIST)
	$(call stage,$(DIST)/$(TARBALL))
	tar -C $(DIST) --sort=name --owner=0 --group=0 -czf $(DIST)/$(TARBALL).tar.gz $(TARBALL)
	$(call stage,$(DIST)/deb/usr,ZSH_COMPLETIONS=vendor-completions)
	gzip -9n $(DIST)/deb/usr/share/man/man1/outlast.1
	install -d -m 755 $(DIST)/deb $(DIST)/deb/DEBIAN
	{ echo 'Version: $(VERSION)'; echo 'Maintainer: $(MAINTAINER)'; \
	  echo "Depends: libc6 (>= $(NEEDED_GLIBC))"; \
	  echo "Architecture: $$(dpkg --print-architecture)"; cat src/package/control; \
	} > $(DIST)/deb/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DIST)/deb $(DIST)
	rm -r $(DIST)/$(TARBALL) $(DIST)/deb
