# Both scripts are given one table, which list-words makes from the programs' --help.
EXTRA_DIST += etc/completions/list-words etc/completions/bash.sh etc/completions/zsh.in

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions

if NATIVE
# bash looks for a file with the program's name.
bashcompletion_DATA = etc/completions/hotmesh-supervisor etc/completions/hotmesh-worker \
	etc/completions/hotmeshctl
zshcompletion_DATA = etc/completions/_hotmeshctl
CLEANFILES += $(bashcompletion_DATA) $(zshcompletion_DATA) etc/completions/words
endif

etc/completions/words: etc/completions/list-words $(programs)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/etc/completions/list-words . >$@.new && \
	mv $@.new $@

insert_words = sed -e '/^@words@$$/r etc/completions/words' -e '/^@words@$$/d'

$(bashcompletion_DATA): etc/completions/bash.sh etc/completions/words
	$(AM_V_GEN)$(insert_words) $(srcdir)/etc/completions/bash.sh >$@
$(zshcompletion_DATA): etc/completions/zsh.in etc/completions/words
	$(AM_V_GEN)$(insert_words) $(srcdir)/etc/completions/zsh.in >$@
