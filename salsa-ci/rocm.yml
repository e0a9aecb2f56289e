# A job for Salsa CI. It checks the upload's AMD GPU code, and fails if the upload loses a GPU that the archive's
# version serves. Copy this file to debian/salsa-ci-rocm.yml, and add it to the includes of debian/salsa-ci.yml:
#
#   - local: debian/salsa-ci-rocm.yml
#
# ROCM_COMPARED_TARGETS limits the comparison to some GPUs, as when one is dropped on purpose.
---
rocm:
  stage: test
  image: $SALSA_CI_IMAGES_BASE
  needs:
    - job: build
      artifacts: true
  variables:
    GIT_STRATEGY: none
  before_script:
    - |
      if [ -n "${SALSA_CI_EXTRA_REPOSITORY:-}" ]; then
        add_extra_repository.sh -v -e "$SALSA_CI_EXTRA_REPOSITORY" -k "${SALSA_CI_EXTRA_REPOSITORY_KEY:-}"
      fi
    - apt-get update --error-on=any
    - apt-get install -y --no-install-recommends dh-rocm
  script:
    - upload=$(ls "$WORKING_DIR"/*_"$(dpkg --print-architecture)".changes)
    - dh_rocm_check "$upload"
    # The archive's packages are found by their source, since a new soname renames them, and by their own names too.
    - source=$(sed -n 's/^Source:\s*\(\S*\).*/\1/p' "$upload" | sed 's/[+.]/[&]/g')
    - mapfile -t names < <(sed -n 's/.* \([^ _]*\)_[^ ]*\.deb$/\1/p' "$upload")
    - packages=$(apt list "?source-package(^$source$)" "${names[@]}" 2> /dev/null | sed -n 's|/.*||p')
    - cd "$(mktemp -d)"
    - if [ -n "$packages" ]; then apt-get download $packages; else echo "The archive has no earlier version."; fi
    # A build for fewer GPUs has not lost the others.
    - targets=${ROCM_COMPARED_TARGETS:-${ROCM_TARGET_ARCH_FIXED:-}}
    - dh-rocm diff ${targets:+--targets "$targets"} . "$upload"
