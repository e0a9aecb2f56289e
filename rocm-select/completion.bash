# bash completion for rocm-select
# shellcheck shell=bash

_rocm_select() {
	local word=${COMP_WORDS[COMP_CWORD]} offers=
	case $COMP_CWORD:${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]} in
	1:*) offers="set auto update env run --help --version" ;;
	2:set:* | 2:env:* | 3:run:--target) offers="cpu opencl $(sed -n 's/^Target: //p' "${DPKG_ROOT-}/usr/share/rocm-select/gpus")" ;;
	2:run:*) offers="--target --" ;;
	*:run:--) offers=$(compgen -c -- "$word") ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}

complete -o default -F _rocm_select rocm-select
