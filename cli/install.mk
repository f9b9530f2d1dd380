# make install     into PREFIX (/usr/local), under DESTDIR; make uninstall undoes it
# make deb         builds a Debian package in build/
# make reference   rewrites docs/commands.md from the command table

PREFIX ?= /usr/local
INSTALLED = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall deb reference
install: $(BUILD)/inquest
	install -D -m 755 $< "$(INSTALLED)/bin/inquest"
	install -D -m 644 docs/inquest.1 "$(INSTALLED)/share/man/man1/inquest.1"
	install -D -m 644 cli/inquest.bash "$(INSTALLED)/share/bash-completion/completions/inquest"
	install -D -m 644 -t "$(INSTALLED)/share/doc/inquest/docs" $(wildcard docs/*.md)
	install -m 644 -t "$(INSTALLED)/share/doc/inquest" README.md $(wildcard LICENSE*)

uninstall:
	rm -f "$(INSTALLED)/bin/inquest" "$(INSTALLED)/share/man/man1/inquest.1"
	rm -f "$(INSTALLED)/share/bash-completion/completions/inquest"
	rm -rf "$(INSTALLED)/share/doc/inquest"

DEB_FOLDER ?= $(BUILD)
DEB_WORK = $(DEB_FOLDER)/package

deb: $(BUILD)/inquest
	rm -rf "$(DEB_WORK)"
	umask 022 && $(MAKE) --no-print-directory -s install PREFIX=/usr DESTDIR="$(DEB_WORK)/debian/inquest"
	cli/package.sh "$(DEB_WORK)" $(VERSION) "$(DEB_FOLDER)"
	rm -rf "$(DEB_WORK)"

reference: $(BUILD)/inquest
	$< --help all --markdown >$(BUILD)/commands.md
	mv $(BUILD)/commands.md docs/commands.md
