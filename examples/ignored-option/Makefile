# The fault: the documented variable is GPU, and the rule reads ARCH.
ARCH = gfx906

libignored.a: ignored.cpp
	hipcc $(HIPFLAGS) --offload-arch=$(ARCH) -c ignored.cpp
	$(AR) rcs $@ ignored.o

install:
	install -D -m644 libignored.a $(DESTDIR)/usr/lib/$(DEB_HOST_MULTIARCH)/libignored.a
