libcore_la_SOURCES += \
	src/algo/algorithm.h \
	src/algo/binomial.c \
	src/algo/bruck.c \
	src/algo/builder.c \
	src/algo/builder.h \
	src/algo/catalog.c \
	src/algo/chain.c \
	src/algo/circulant.c \
	src/algo/direct.c \
	src/algo/dissemination.c \
	src/algo/double_tree.c \
	src/algo/doubling.c \
	src/algo/groups.c \
	src/algo/groups.h \
	src/algo/hier_alltoall.c \
	src/algo/hier_shares.c \
	src/algo/hier_vector.c \
	src/algo/levels.c \
	src/algo/levels.h \
	src/algo/model.c \
	src/algo/model.h \
	src/algo/overlap.h \
	src/algo/placement.c \
	src/algo/program.h \
	src/algo/ring.c \
	src/algo/rules.c \
	src/algo/rules.h \
	src/algo/schedule.c \
	src/algo/schedule.h \
	src/algo/select.c \
	src/algo/select.h \
	src/algo/star.c

dist_doc_DATA += docs/adding-an-algorithm.md docs/algorithms.md
