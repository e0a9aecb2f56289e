# The rocm add-on for dh. It only inserts commands, so it also works from Build-Depends-Arch.

use strict;
use warnings;
use Debian::Debhelper::Dh_Lib qw(qx_cmd);

# Puts wrappers of debhelper's commands first in PATH: nothing else also reaches a maintainer's overrides.
for my $assignment (split(/\0/, qx_cmd('dh-rocm', '_sequence'))) {
	my ($name, $value) = split(/=/, $assignment, 2);
	$ENV{$name} = $value;
}

insert_before('dh_auto_configure', 'dh_rocm_control');
insert_after('dh_link', 'dh_rocm_split');
insert_before('dh_gencontrol', 'dh_rocm_check');

1;
