# The rocm add-on for dh. It only inserts commands, so it also works from Build-Depends-Arch.

use strict;
use warnings;
use Debian::Debhelper::Dh_Lib qw(qx_cmd);

# Puts wrappers of debhelper's commands first in PATH: nothing else also reaches a maintainer's overrides.
for my $assignment (split(/\0/, qx_cmd('dh-rocm', '_sequence'))) {
	my ($name, $value) = split(/=/, $assignment, 2);
	$ENV{$name} = $value;
}

# dh gives -i to the commands of build-indep and binary-indep. A command cannot tell that from an -indep override.
{
	no warnings 'once';
	$ENV{DH_ROCM_INTERNAL_INDEP} = (grep { $_ eq '-i' } @Debian::Debhelper::DH::SequenceState::options) ? 1 : '';
}

insert_before('dh_auto_configure', 'dh_rocm_control');
# This follows dh_link and, from compat 14 on, dh_installalternatives.
insert_before('dh_installwm', 'dh_rocm_split');
# The wrappers of these join the packages by themselves. Their hooks need that to last longer.
for my $command (split(' ', $ENV{DH_ROCM_INTERNAL_JOIN} // '')) {
	# A sequence holds each name only once.
	insert_before($command, $command =~ s/^dh_/dh_rocm_join_/r);
	insert_after($command, $command =~ s/^dh_/dh_rocm_resplit_/r);
}
# A layout's own steps. As late as this, P is stripped and has its scripts, so dh_rocm_thin's copies need no helper.
insert_before('dh_gencontrol', $_) for split(' ', $ENV{DH_ROCM_INTERNAL_STEPS} // '');
insert_before('dh_gencontrol', 'dh_rocm_check');

1;
