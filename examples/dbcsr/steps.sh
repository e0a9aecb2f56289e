# What the two "prove" scripts share. They run as root, in a throw-away Debian 13 chroot.
# shellcheck shell=sh

as_builder() { runuser -u builder -- env DEB_BUILD_OPTIONS="parallel=$(nproc)" "$@"; }
step() { printf '\n== %s\n' "$*"; }
install() { apt-get -qq -y --no-install-recommends install "$@" > /dev/null; }
inventory() { find /usr /etc/alternatives /var/lib/dpkg/alternatives | sort; }

# build FOLDER [OPTION...] makes the packages, and checks the upload.
build() {
	folder=$1
	shift
	(cd "$folder" && as_builder dpkg-buildpackage -b -us -uc "$@") > build.log 2>&1 || { tail -n 80 build.log; exit 1; }
	grep -E '^(dh_auto_[a-z]+: |dh_rocm_|[EW]: )' build.log
	as_builder dh_rocm_check --fail-on warning "${folder%-*}"_*.changes
}

# Offers the packages in this folder to apt, in place of Debian's own of the same names.
publish() {
	rm -rf /tmp/archive && mkdir /tmp/archive && cp ./*.deb /tmp/archive
	(cd /tmp/archive && dpkg-scanpackages . > Packages 2> /dev/null)
	echo 'deb [trusted=yes] file:/tmp/archive ./' > /etc/apt/sources.list.d/local.list
	printf 'Package: *\nPin: origin ""\nPin-Priority: 1001\n' > /etc/apt/preferences.d/local
	apt-get -qq update
}

# with_gpu VERSION COMMAND... runs it on a machine that seems to have this GPU. 90010 is gfx90a.
with_gpu() (
	mkdir -p "/tmp/topology-$1/nodes/1"
	echo "gfx_target_version $1" > "/tmp/topology-$1/nodes/1/properties"
	export DH_ROCM_KFD_TOPOLOGY="/tmp/topology-$1"
	shift
	"$@"
)
