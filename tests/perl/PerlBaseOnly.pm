# With PERL5OPT=-MPerlBaseOnly, Perl finds only the modules of perl-base, as on a minimal system.
package PerlBaseOnly;

use strict;
use warnings;

splice(@INC, 0, scalar(@INC), grep { m{/perl-base$} } @INC);

1;
