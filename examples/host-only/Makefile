LIBRARY = libnoise-rocm.so.1

$(LIBRARY): noise.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -fPIC -shared -Wl,-soname,$@ $< -lrocrand -o $@

install:
	install -D -t $(DESTDIR)/usr/lib/$(DEB_HOST_MULTIARCH) $(LIBRARY)

clean:
	rm -f $(LIBRARY)
