"""Step 2: the Propose button, which runs a fit, and the status line of the landmarks."""

from functools import partial

from ..logic.fit_controller import FitController
from .base_section import BaseSection, set_label_text


class ProposalSection(BaseSection[FitController]):
    """Requests proposals for the missing landmarks."""

    def connect_widgets(self) -> None:
        """Connect the Propose button."""
        self.connect_signal(
            self.ui.proposeButton, "clicked()", partial(self.controller.start_fit, propose=True)
        )

    def refresh_widgets(self) -> None:
        """Update the button and the status line."""
        self.ui.proposeButton.enabled = self.controller.is_proposal_available
        set_label_text(self.ui.landmarksStatusLabel, self.controller.get_proposal_status())
