TARGETS = gfx906
FOLDER = $(DESTDIR)/usr/lib/$(DEB_HOST_MULTIARCH)/tiles

KERNELS = $(foreach target,$(subst :,-,$(TARGETS)),tile_$(target).hsaco)
INDEXES = $(sort $(foreach target,$(TARGETS),TensileLibrary_lazy_$(firstword $(subst :, ,$(target))).dat))

all: $(KERNELS) $(INDEXES) tile_fallback.dat

tile_%.hsaco: tile.cpp
	hipcc $(HIPFLAGS) --offload-arch=$(subst -xnack,:xnack,$*) --cuda-device-only --no-gpu-bundle-output -c $< -o $@

%.dat:
	echo $* > $@

install:
	install -D -m644 -t $(FOLDER) $(KERNELS) $(INDEXES) tile_fallback.dat

clean:
	rm -f *.hsaco *.dat
